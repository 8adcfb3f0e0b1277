"""SKILL.md, as people write and save it."""

import pytest

from toolwharf.core.errors import RequestError
from toolwharf.sources.skills.skill import read_skill, split_skills

CLEAN = """---
name: knots
description: Tie knots. Use when: a rope’s loose
---
# Steps

---
Pull.
"""


def read(text, folder="knots"):
    return read_skill({"SKILL.md": text if isinstance(text, bytes) else text.encode()}, folder)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        "\n\n" + CLEAN.replace("---\n", "---  \n", 2),
        CLEAN.replace("description: ", "description: >\n  ").replace(" Use", "\n  Use"),
        CLEAN.replace(" Use", "\n  Use"),
        CLEAN.replace("name:", "allowed-tools: Read Bash(git:*)\nName:"),
    ],
)
def test_a_skill_reads_the_same_however_it_was_written(text):
    skill = read(text)
    assert (skill.name, skill.description, skill.instructions, skill.warnings) == (
        "knots",
        "Tie knots. Use when: a rope’s loose",
        "# Steps\n\n---\nPull.",
        (),
    )


@pytest.mark.parametrize(
    ("front", "name", "warning"),
    [
        ("name: Sailor Knots\ndescription: x", "sailor-knots", "is called sailor-knots here"),
        ("description: x", "knots", "is called knots here"),
        ("name: hitches\ndescription: x", "hitches", "Its folder, knots,"),
        ("name: knots\ndescription: Posts to #deck", "knots", "Put it in quotes"),
        (f"name: knots\ndescription: {'x' * 1025}", "knots", "cut to 1,024"),
    ],
)
def test_a_skill_that_strays_from_the_specification_loads_with_a_warning(front, name, warning):
    skill = read(f"---\n{front}\n---\n")
    assert skill.name == name and warning in skill.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Knots", "no front matter"),
        ("---\nname: knots\ndescription: x\n", "no front matter"),
        ("---\nname: knots\n---\n", "no `description`"),
        ("---\n- a\n---\n", "has no keys"),
        ("---\nname: knots\ndescription:\n  - a\n---\n", "not text"),
        ("\n---\nname: knots\nmetadata:\n  a: [\n---\n", r"SKILL\.md, line [56]"),
    ],
)
def test_a_broken_skill_says_what_is_wrong(text, message):
    with pytest.raises(RequestError, match=message):
        read(text)


def test_a_second_extension_and_quotations_inside_a_description_do_no_harm():
    text = b'---\nname: knots\ndescription: "Tie" means "fasten"\n---\n'
    assert read_skill({"SKILL.md.txt": text}).description == '"Tie" means "fasten"'


def test_skills_are_found_at_any_depth_but_not_inside_each_other():
    paths = ["repo/README.md", "repo/a/SKILL.md", "repo/a/demo/SKILL.md", "repo/x/b/skill.md"]
    found = split_skills(dict.fromkeys(paths, b""))
    assert {folder: list(files) for folder, files in found.items()} == {
        "repo/a": ["SKILL.md", "demo/SKILL.md"],
        "repo/x/b": ["skill.md"],
    }
