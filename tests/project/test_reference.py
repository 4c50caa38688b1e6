"""`help()` is enough for every public name, and the reference page says the same."""

import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpydoc.validate import validate

reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/make_reference.py")))
MODULES = reference.public_modules()
ENTRIES = [entry for module in MODULES for entry in reference.entries(module)]
CALLED = [entry for entry in ENTRIES if callable(entry.value)]

# Where the quotes go, the mood of the summary, and sections that not every name needs.
MATTERS_OF_STYLE = {"GL01", "GL02", "SS05", "ES01", "SA01"}
NEEDS_A_CLUSTER = "thalweg.distributed."
LONGEST_ANNOTATION = 80


def named(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.path)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_public_module_says_what_it_is_and_offers(module):
    assert module.__doc__
    assert module.__all__


@named(CALLED)
def test_a_docstring_is_complete(entry):
    excused = MATTERS_OF_STYLE
    if entry.is_member or entry.path.startswith(NEEDS_A_CLUSTER):
        excused = excused | {"EX01"}
    assert [fault for fault in validate(entry.path)["errors"] if fault[0] not in excused] == []


def test_properties_are_described():
    properties = [entry for entry in ENTRIES if reference.is_property(entry.value)]
    assert "thalweg.Classifier.classes_" in [entry.path for entry in properties]
    assert [entry.path for entry in properties if not inspect.getdoc(entry.value)] == []


@named([entry for entry in CALLED if reference.signature(entry.value)])
def test_a_signature_is_readable(entry):
    """NumPy's aliases unfold to many lines, unless a module has `from __future__ import annotations`."""
    signature = reference.signature(entry.value)
    annotations = [each.annotation for each in signature.parameters.values()] + [signature.return_annotation]
    shown = [inspect.formatannotation(each) for each in annotations if each is not signature.empty]
    assert [text for text in shown if len(text) > LONGEST_ANNOTATION or "numpy._" in text] == []
    assert " at 0x" not in str(signature)


def test_the_page_has_every_name_and_its_links_lead_to_them():
    page = reference.page()
    headings = re.findall(r"^##+ `(.*)`$", page, re.MULTILINE)
    assert {"thalweg.FNN", "FNN.fit", "Loss.unlink", "thalweg.plots.calibration"} <= set(headings)
    assert "Classifier.get_params" not in headings
    anchors = [heading.replace(".", "").lower() for heading in headings]
    assert [link for link in re.findall(r"\]\(#(.*?)\)", page) if link not in anchors] == []


def test_the_page_is_current():
    is_current = reference.PAGE.read_text("utf-8") == reference.page()
    assert is_current, "Run python scripts/make_reference.py"
