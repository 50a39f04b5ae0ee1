import pytest

from latentscale.publishing.markup import PlainMarkdown, Targets
from latentscale.study.project import shipped_sources


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        ("(label)=\n# Title", "# Title"),
        ("{cite:t}`bauer2011` say", "Bauer and Sterba (2011) say"),
        ("KHB {cite:p}`karlson2012`", "KHB (Karlson et al., 2012)"),
        (
            "[](few-clusters), [it](a.md), [web](https://a.b)",
            "“How few clusters?”, it, [web](https://a.b)",
        ),
        ("{ref}`this <x>` and {py:func}`~a.b`", "this and `b`"),
        (
            "```{eval-rst}\n.. autofunction:: a.b\n```",
            '- For its documentation, run `help("a.b")`.',
        ),
        ("Term\n: Meaning", "**Term:** Meaning"),
        ("```python\nf[0](x)\n```", "```python\nf[0](x)\n```"),
        (
            "````{admonition} Ask\n:class: note\nWhy?\n```{dropdown} Tell\nSo.\n```\n````",
            "> **Ask**\n> \n> Why?\n> \n"
            "> <details><summary>Tell</summary>\n> \n> So.\n> \n> </details>",
        ),
    ],
)
def test_myst_becomes_plain_markdown(myst, plain):
    assert list(PlainMarkdown(Targets(shipped_sources() / "book"), "index").blocks(myst)) == [plain]
