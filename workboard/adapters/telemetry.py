"""Send counters to an OpenTelemetry receiver, where the standard OTEL_* variables ask for that."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from workboard.core.errors import InvalidError

# The last export happens on the way out, and a dead receiver must not hold that up for long.
_TIMEOUT = 3


@contextmanager
def counters(
    instance: str, attributes: Mapping[str, str], warn: Callable[[str], None]
) -> Iterator[Callable[[str, int], None]]:
    """Yield `add(name, amount)`. Everything added is sent by the time the block ends."""
    if not _setting("ENDPOINT") or os.environ.get("OTEL_METRICS_EXPORTER", "").strip().lower() == "none":
        yield lambda name, amount: None  # the SDK, which is slow to import, would try localhost
        return
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import SERVICE_INSTANCE_ID, SERVICE_NAME, OTELResourceDetector, Resource

    if (protocol := _setting("PROTOCOL")) not in (None, "http/protobuf"):
        warn(f"counters are exported by http/protobuf, and not by {protocol}")
    try:
        exporter = OTLPMetricExporter(timeout=None if _setting("TIMEOUT") else _TIMEOUT)
        service = OTELResourceDetector().detect().attributes.get(SERVICE_NAME) or "workboard"
        resource = Resource.create({SERVICE_NAME: service, SERVICE_INSTANCE_ID: instance})
        provider = MeterProvider([PeriodicExportingMetricReader(exporter)], resource, shutdown_on_exit=False)
    except ValueError as error:
        raise InvalidError("bad_telemetry", f"can't export counters: {error}", "Fix the OTEL_* variables.") from None
    meter = provider.get_meter("workboard")
    try:
        yield lambda name, amount: meter.create_counter(name).add(amount, attributes)
    finally:
        provider.shutdown()


def _setting(name: str) -> str | None:
    """Read the variable for metrics, else the one for all signals."""
    return os.environ.get(f"OTEL_EXPORTER_OTLP_METRICS_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") or None
