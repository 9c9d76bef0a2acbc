"""A lock holds its protocol with sorted keys and one spelling of each number. Both must mean the same."""

import json
from random import Random

import msgspec
import pytest

from prereg.analysis.versions import analysis_of
from prereg.files.strict_json import parse_json
from prereg.locking.pinning import pin_protocol
from prereg.protocol.formats import FORMATS
from prereg.protocol.plan import canonical_bytes, parse_plan
from prereg.protocol.reader import resolve_protocol
from prereg.reporting import preregistration
from prereg.reporting.document import Rendered, render_html
from tests.golden.golden_files import FORMAT_2, read_json
from tests.scripted import pinned_as_scripted

FOLDER = FORMAT_2 / "protocols"
DOCUMENT = read_json(FOLDER / "every-setting.json")


def shuffled(value, random):
    if isinstance(value, dict):
        return {key: shuffled(value[key], random) for key in random.sample(list(value), len(value))}
    return [shuffled(each, random) for each in value] if isinstance(value, list) else value


def plan_of(document):
    protocol = resolve_protocol(parse_json(json.dumps(document), "protocol.json"), "protocol.json", FOLDER)
    with pinned_as_scripted():
        return pin_protocol(protocol, FOLDER, print)


def forecast_of(plan):
    return analysis_of(plan).forecast(plan.protocol, None, plan.pins.judge.confusion)


def texts_of(plan, forecast):
    def unprinted(template, context):
        return Rendered(render_html(template, context), b"")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preregistration, "render_document", unprinted)
        files = preregistration.render_preregistration(
            plan, "0" * 64, "2026-01-01T00:00:00Z", "1" * 64, forecast
        )
    return [line for content in files.values() for line in content.decode().splitlines()]


@pytest.fixture(scope="module")
def locked():
    plan = parse_plan(canonical_bytes(plan_of(DOCUMENT)))
    forecast = forecast_of(plan)
    return plan, forecast, texts_of(plan, forecast)


def keys_of(value, place=()):
    if isinstance(value, dict):
        return {found for key in value for found in ((*place, key), *keys_of(value[key], (*place, key)))}
    return set().union(*(keys_of(each, place) for each in value)) if isinstance(value, list) else set()


def example_of(schema):
    """A document with every key."""
    if "items" in schema:
        return [example_of(schema["items"])]
    return {key: example_of(each) for key, each in schema.get("properties", {}).items()}


def test_the_protocol_has_every_setting():
    # Requests and directions are the same in both of their places.
    used, known = (
        {path[-2:] for path in keys_of(each)} for each in (DOCUMENT, example_of(FORMATS[2].full_schema()))
    )
    # The judge is served, and its card is in place.
    assert known - used == {("$schema",), ("judge", "model"), ("judge", "revision"), ("card", "file")}


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_keys_give_the_plan_and_the_text_of_the_lock(seed, locked):
    canonical, forecast, texts = locked
    plan = plan_of(shuffled(DOCUMENT, Random(seed)))
    assert canonical_bytes(plan) == canonical_bytes(canonical)
    assert texts_of(plan, forecast) == texts
    # Unlike ==, this tells 2.0 from 2 and one order from another, as a chat template or a loop would.
    assert msgspec.json.encode(plan.protocol) == msgspec.json.encode(canonical.protocol)


def test_shuffled_keys_give_the_forecast_of_the_lock(locked):
    found = forecast_of(plan_of(shuffled(DOCUMENT, Random(0))))
    assert msgspec.json.encode(found) == msgspec.json.encode(locked[1])
