"""docs/api.md has every public name, and none that is gone."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEADERS = "".join(path.read_text() for path in sorted(ROOT.glob("include/redlock/*.h")))
PAGE = (ROOT / "docs/api.md").read_text()
PREFIXED = r"\b(?:redlock|REDLOCK)_\w+"


def public_names(headers: str) -> set[str]:
    """Functions, types, enum values, macros and the fields of structs."""
    code = re.sub(r"/\*.*?\*/", "", headers, flags=re.DOTALL)
    include_guards = re.findall(r"#ifndef (\w+_H)\n", code)
    bodies = "".join(re.findall(r"struct \w+ \{(.*?)\}", code, flags=re.DOTALL))
    fields = re.findall(r"(\w+)(?:\[\w+\])?;", bodies)
    return {*re.findall(PREFIXED, code), *fields} - set(include_guards)


def missing(headers: str, page: str) -> set[str]:
    in_code_spans = " ".join(re.findall(r"`([^`]+)`", page))
    return public_names(headers) - set(re.findall(r"\w+", in_code_spans))


def unknown(headers: str, page: str) -> set[str]:
    return set(re.findall(PREFIXED, page)) - set(re.findall(PREFIXED, headers))


class ApiPage(unittest.TestCase):
    def test_no_public_name_is_missing(self) -> None:
        self.assertEqual(missing(HEADERS, PAGE), set())

    def test_no_name_is_unknown(self) -> None:
        self.assertEqual(unknown(HEADERS, PAGE), set())

    def test_the_checks_notice_a_renaming(self) -> None:
        for name in ("redlock_acquire", "REDLOCK_BUSY", "REDLOCK_MAX_NODES", "ttl_ms", "buckets"):
            renamed = re.sub(rf"\b{name}\b", f"{name}2", HEADERS)
            self.assertIn(f"{name}2", missing(renamed, PAGE))
        self.assertIn("redlock_gone", unknown(HEADERS, PAGE + " `redlock_gone`"))


unittest.main()
