"""The sources use nothing that SQLite gained after 3.26, the oldest that kzoo works on."""

import re

import pytest

from harness import ROOT

FUNCTIONS = (
    "iif|if|format|unixepoch|timediff|concat|concat_ws|string_agg|octet_length|unhex|unistr|sign"
    "|substring|jsonb\\w*|json_pretty|json_error_position|ceil|ceiling|floor|trunc|mod|exp|ln"
    "|log|log2|log10|pow|power|sqrt|pi|a?sinh?|a?cosh?|a?tan[h2]?"
)
# Each pattern, with SQL that it must find.
NEWER = {
    rf"(?<![\w.])({FUNCTIONS})\(": "SELECT iif(a, 1, 2)",
    r"->>|-> ?'": "SELECT params ->> 'n'",
    r"\b(RETURNING|MATERIALIZED|NULLS (FIRST|LAST))\b": "SELECT a ORDER BY a NULLS LAST",
    r"\bFILTER ?\((?:[^()]|\([^()]*\))*\)(?! OVER)": "SELECT max(a) FILTER (WHERE b) FROM t",
    r"\bUPDATE \w+ SET (?:(?!WHERE|SELECT)[^();]|\([^()]*\))*? FROM\b": "UPDATE t SET a = b FROM u",
    r"\b(RIGHT|FULL) (OUTER )?JOIN|DISTINCT FROM\b": "SELECT 1 FROM a FULL JOIN b",
    r"\bGROUPS (BETWEEN|\d)|\bEXCLUDE (CURRENT|GROUP|TIES|NO)": "OVER (GROUPS 1 PRECEDING)",
    r"\bRANGE (BETWEEN )?[\d?]": "SELECT f() OVER (ORDER BY a RANGE 2 PRECEDING)",
    r"\bOVER \((?!PARTITION|ORDER|ROWS|RANGE)\w": "SELECT f() OVER (w ORDER BY a)",
    r"\b(DROP COLUMN|VACUUM INTO|GENERATED ALWAYS)\b|\) STRICT": "ALTER TABLE t DROP COLUMN a",
    r"\bsqlite_(temp_)?schema\b|\bpragma_table_list\b|\[#": "SELECT 1 FROM sqlite_schema",
    r"\bgroup_concat\([^()]* ORDER BY": "SELECT group_concat(a ORDER BY b)",
    # 3.26 evaluates a function of a parameter before the CASE that guards it.
    r"THEN json\w*\(\?": "SELECT CASE WHEN json_valid(?1) THEN json(?1) END",
}
STRING = r'"(?:[^"\\\n]|\\.)*"'


def statements():
    """The schema, and each run of string literals in the harness that looks like SQL."""
    for path in (ROOT / "results/schema").glob("*.sql"):
        yield path.name, re.sub(r"--.*", "", path.read_text())
    for path in (ROOT / "harness").rglob("*.[ch]"):
        tokens = rf"/\*.*?\*/|'(?:[^'\\]|\\.)'|({STRING}(?:[\s\\A-Z_]*{STRING})*)"
        for run in re.findall(tokens, path.read_text(), re.DOTALL):
            text = "".join(literal[1:-1] for literal in re.findall(STRING, run))
            if re.search(
                r"\b(SELECT|FROM|WHERE|UPDATE|INSERT|CREATE|ALTER|CASE|AND|BY|AS)\b", text
            ):
                yield path.name, text


@pytest.fixture(scope="module")
def sql():
    return list(statements())


@pytest.mark.parametrize("pattern", NEWER, ids=NEWER.values())
def test_no_newer_sql(sql, pattern):
    assert re.search(pattern, NEWER[pattern]) and len(sql) > 100
    assert [(name, found[0]) for name, text in sql if (found := re.search(pattern, text))] == []
