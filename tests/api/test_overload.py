import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.serving import Service, wait_for
from tests.support.shop import chat, message_of


@pytest.fixture(scope="module")
def small(tmp_path_factory, model, module_shop):
    config = {"limits": {"max_concurrent_requests": 3, "max_body_bytes": 2000}}
    with Service(
        tmp_path_factory.mktemp("small"), config=config, model_base_url=model.url
    ) as service:
        service.add_source("slow", url=module_shop.url, max_concurrent_calls=2)
        service.add_source("other", url=module_shop.url)
        yield service


def test_a_hanging_source_is_bounded_and_spares_the_others(small, shop):
    with ThreadPoolExecutor() as threads, shop.hanging():
        held = [threads.submit(small.call, "slow__get_item", {"id": 1}) for _ in range(2)]
        wait_for(lambda: len(shop.calls) == 2)
        refused = small.http.post("/v1/tools/slow__get_item/call", json={"arguments": {"id": 1}})
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert small.call("calculate", {"expression": "1"})["ok"]
        held.append(threads.submit(small.call, "other__get_item", {"id": 1}))
        wait_for(lambda: len(shop.calls) == 3)
        assert [small.http.get(path).status_code for path in ("/v1/models", "/health")] == [
            503,
            200,
        ]
    assert all(call.result()["ok"] for call in held)


def test_a_body_of_unstated_length_is_bounded_too(small):
    assert (
        small.http.post("/v1/chat/completions", content=iter([b" " * 1500] * 2)).status_code == 413
    )


def test_sigterm_lets_a_turn_in_flight_end(small, model, shop):
    model.play([("other__get_item", {"id": 1})], "Finished.")
    with ThreadPoolExecutor() as threads:
        with shop.hanging():
            turn = threads.submit(chat, small.http, "Go.")
            wait_for(lambda: shop.calls)
            small.process.send_signal(signal.SIGTERM)
            wait_for(lambda: "Stopping" in small.log)
        assert message_of(turn.result())["content"] == "Finished."
    small.process.wait(30)
    assert "Traceback" not in small.log
    small.start()
