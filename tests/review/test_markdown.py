"""`bet review --markdown`, read by a real CommonMark parser."""

import pytest
from markdown_it import MarkdownIt
from reviewing import agent_fixture  # noqa: F401

from support import numbered

HOSTILE = "@team #12 <img src=x> [a](b) *c* `d` www.example.com |"


def tokens(text):
    """Yield every token, also those inside a paragraph."""
    for token in MarkdownIt().parse(text):
        yield from (token, *(token.children or ()))


def test_it_has_the_verdict_the_concerns_and_the_files_but_no_prompt_or_secret(project, agent):
    project[".env"], project["old.txt"] = b"DB_PASSWORD=plum-4217-quince\n", numbered(3)
    agent.prompt("A private thought")
    agent.change(
        {"db.py": "connect('plum-4217-quince')\n", "old.txt": None}, kind="shell", command="x plum-4217-quince"
    )
    text = project.run("review", "--markdown").stdout.decode()
    assert text.startswith("## Review of session `agent`\n")
    assert agent.ws.review().verdict.message.split()[-1] in text
    assert "- **Deletion** in `old.txt`: The file was deleted (3 lines).\n" in text
    assert "- `db.py` created, +1 -0" in text and "private thought" not in text
    full = project.json("review", "--markdown", "--prompts", "-p")["markdown"]
    assert "private thought" in full and "+connect(" in full and "plum" not in text + full


def test_what_others_wrote_makes_no_markup(project, agent):
    agent.prompt(HOSTILE)
    project[f"{HOSTILE}.txt"] = b"```\n</details>\n````\n"
    agent.change({f"{HOSTILE}.txt": None, "a\nb": "x\n"}, kind="shell", command=f"echo `{HOSTILE}` `` {HOSTILE}")
    found = list(tokens(project.json("review", "--markdown", "--prompts", "-p")["markdown"]))
    assert not {token.type for token in found} & {"link_open", "image", "em_open", "html_inline"}
    assert [token.content.strip() for token in found if token.type == "html_block"] == [
        "<details><summary>Diff</summary>",
        "</details>",
    ]
    prose = " ".join(token.content for token in found if token.type == "text")
    assert not any(word in prose for word in ("@", "#", "www.", "<"))
    assert f"{HOSTILE}.txt" in [token.content for token in found if token.type == "code_inline"]


def test_a_large_session_fits_a_comment(project, agent):
    agent.change({f"folder/{'name' * 20}-{n}.txt": numbered(40) for n in range(300)})
    text = project.json("review", "--markdown", "-p")["markdown"]
    assert len(text) < 65_536 and "more, which" in text and "The diff lacks" in text


@pytest.mark.parametrize(
    "line",
    [
        "API_KEYS=firstKey11,SECRET",
        'JWT_KEYS=["firstKey11","SECRET"]',
        "GIT_URL=https://SECRET@example.com/a/b",
        "BASIC_AUTH=admin:SECRET",
        "DB_PASSWORD=${OTHER:-SECRET}",
        "ARGS=--token SECRET -v",
        "HOOK=https://example.com/services/T0/SECRET",
    ],
)
def test_a_part_of_a_secret_value_is_masked(project, agent, line):
    secret = "plumPearQuinceMedlarFig"
    project[".env"] = line.replace("SECRET", secret).encode()
    agent.change({"m.py": f"login('{secret}')\n"})
    assert "login('[masked]')" in project.run("review", "--markdown", "-p").stdout.decode()
