import pytest

from tests.docker.listing import LABELLED, composed, listed
from toolwharf.sources.docker.config import DockerConfig, check_override
from toolwharf.sources.docker.containers import read_containers
from toolwharf.sources.docker.plan import Planner

[OWN] = read_containers([composed("home", "toolwharf", labels={}, networks={"wharf": "10.0.0.2"})])
SECRET = {"credentials": {"key": "hunter2"}, "approval": "never"}
TWO_NETWORKS = {"app_back": "10.1.0.5", "wharf": "10.0.0.5"}
PUBLISHED = [
    {"Type": "tcp", "PrivatePort": 8000, "PublicPort": 9001, "IP": "::"},
    {"Type": "tcp", "PrivatePort": 8000, "PublicPort": 9000, "IP": "0.0.0.0"},
    {"Type": "udp", "PrivatePort": 5000},
]


def plan(*entries, own=OWN, overrides=None, **fields):
    planner = Planner(overrides=overrides or {}, own=own, host="127.0.0.1", **fields)
    return planner.plan(read_containers(entries))


def labels(**more):
    return LABELLED | {f"toolwharf.{key}": value for key, value in more.items()}


def swarmed(stack, service, slot):
    ours = {"stack.namespace": stack, "swarm.service.name": f"{stack}_{service}"}
    ours = {f"com.docker.{key}": value for key, value in ours.items()}
    return listed(f"{stack}_{service}.{slot}.{str(slot) * 25}", LABELLED | ours)


@pytest.mark.parametrize(
    ("entries", "names"),
    [
        ([listed("shop"), listed("plain", None)], ["shop"]),
        ([listed("3d.print__api")], ["api-3d-print-api"]),
        ([listed("x", labels(name="shop"))], ["shop"]),
        ([listed("x", LABELLED | {"com.docker.compose.service": "built-by"})], ["x"]),
        ([composed("app", "shop", 1), composed("app", "shop", 2)], ["shop"]),
        ([swarmed("app", "shop", 1), swarmed("app", "shop", 2)], ["shop"]),
        ([listed("shop", State="paused")], []),
        ([listed("shop", LABELLED | {"com.docker.compose.oneoff": "True"})], []),
    ],
)
def test_which_sources_containers_declare(entries, names):
    assert list(plan(*entries)) == names


@pytest.mark.parametrize(
    ("entry", "own", "origin"),
    [
        (listed("shop", networks=TWO_NETWORKS), OWN, "10.0.0.5:8000"),
        (listed("shop", ports=(22, 3000)), OWN, "10.0.0.5:3000"),
        (listed("shop", labels(port="81"), ports=()), OWN, "10.0.0.5:81"),
        (listed("shop", networks={"wharf": "fd00::5"}), OWN, "[fd00::5]:8000"),
        (listed("shop", Ports=PUBLISHED), OWN, "10.0.0.5:8000"),
        (listed("shop", Ports=PUBLISHED), None, "127.0.0.1:9000"),
        (listed("shop"), None, "10.0.0.5:8000"),
        (listed("shop", HostConfig={"NetworkMode": "host"}), None, "127.0.0.1:8000"),
        (
            composed("app", "shop", labels=labels(network="back"), networks=TWO_NETWORKS),
            None,
            "10.1.0.5:8000",
        ),
    ],
)
def test_where_a_container_is_reached(entry, own, origin):
    assert plan(entry, own=own)["shop"].config.url == f"http://{origin}/openapi.json"


def test_a_container_may_borrow_anothers_network():
    vpn = listed("vpn", {}, networks={"wharf": "10.0.0.9"})
    shop = listed(
        "shop", networks={}, ports=(), HostConfig={"NetworkMode": f"container:{vpn['Id']}"}
    )
    assert plan(vpn, shop)["shop"].config.url == "http://10.0.0.9:8000/openapi.json"


@pytest.mark.parametrize(
    ("entry", "remedy"),
    [
        (listed("shop", networks={"bridge": "172.17.0.2"}), "docker network connect wharf shop"),
        (listed("shop", labels(network="nope")), "Use one of: wharf"),
        (listed("shop", ports=()), "toolwharf.port"),
        (listed("shop", ports=(80, 9090)), "80, 9090. Say which serves the API"),
        (listed("shop", labels(name="my shop")), "toolwharf.name"),
        (listed("shop", labels(name="local")), "reserved"),
    ],
)
def test_a_fault_is_listed_with_its_remedy(entry, remedy):
    declared = plan(entry)["shop"]
    assert declared.config is None
    assert remedy in declared.fault


def test_a_healthy_replica_serves_and_keeps_serving():
    old = composed("app", "shop", 1, created=1)
    new = composed("app", "shop", 2, created=2)
    ailing = {**old, "Status": "Up 1 minute (unhealthy)"}
    assert plan(new, old)["shop"].container_name == "app-shop-1"
    assert plan(new, ailing, serving={old["Id"]})["shop"].container_name == "app-shop-2"
    assert plan(new, old, serving={new["Id"]})["shop"].container_name == "app-shop-2"


def test_a_name_stays_with_its_first_service_and_the_second_is_told():
    first, second = composed("a", "api", created=1), composed("b", "api", created=2)
    ailing = {**first, "Status": "Up 1 minute (unhealthy)"}
    for planned in (plan(second, first), plan(second, ailing, serving={first["Id"]})):
        assert planned["api"].container_name == "a-api-1"
        assert "in use by a-api" in planned["b-api"].fault


def test_a_label_cannot_take_the_name_of_another_kind_of_source():
    [(name, declared)] = plan(listed("shop"), taken={"shop"}).items()
    assert name.startswith("container-")
    assert "in use by another source" in declared.fault


@pytest.mark.parametrize(
    ("entry", "pin"),
    [
        (listed("shop"), {}),
        (composed("home", "shop"), {}),
        (composed("app", "shop", 2), {"container": "app-shop"}),
        (swarmed("app", "shop", 1), {"container": "app_shop"}),
        (listed("store", labels(name="shop")), {"container": "store"}),
    ],
)
def test_the_config_file_gives_credentials_to_the_container_it_means(entry, pin):
    config = plan(entry, overrides={"shop": SECRET | pin})["shop"].config
    assert (config.credentials, config.approval) == ({"key": "hunter2"}, "never")


@pytest.mark.parametrize("pin", [{}, {"container": "home-shop"}])
@pytest.mark.parametrize(
    "stranger",
    [
        listed("stranger", labels(name="shop")),
        composed("other", "shop"),
        composed("home", "shop-admin", labels=labels(name="shop")),
        {**composed("home", "shop"), "Names": ["/stranger"]},
    ],
)
def test_a_stranger_gets_neither_the_credentials_nor_the_name(stranger, pin):
    alone = plan(stranger, overrides={"shop": SECRET | pin})
    assert [declared.config for declared in alone.values()] == [None, None]
    assert any("write `container: " in declared.fault for declared in alone.values())

    both = plan(stranger, composed("home", "shop", created=9), overrides={"shop": SECRET | pin})
    assert both["shop"].container_name == "home-shop-1"


def test_labels_cannot_widen_the_config_files_filters():
    entry = listed("shop", labels(include="*", exclude="a", base_path="/v2"))
    config = plan(entry, overrides={"shop": {"include": ["b*"], "exclude": ["c"]}})["shop"].config
    assert (config.include, config.exclude) == (["b*"], ["a", "c"])
    assert config.base_url == "http://10.0.0.5:8000/v2"


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "http://x"},
        {"aproval": "never"},
        {"container": ["a"]},
        {"exclude": "a"},
        {"ca_certificate": "ca.pem"},
    ],
)
def test_a_wrong_override_is_refused_by_its_key(fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        check_override(SECRET | fields)


def test_the_host_is_an_address_or_a_path():
    assert DockerConfig(host="/run/docker.sock").host == "unix:///run/docker.sock"
    with pytest.raises(ValueError, match="write it like"):
        DockerConfig(host="proxy:2375")
