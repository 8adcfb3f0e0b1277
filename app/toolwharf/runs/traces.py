"""OpenTelemetry traces: a span for each run, model step and call, with no content in any.

Spans are made once a run has ended, on a provider of our own. The global one stays unset, so
that no library starts to export prompts.
"""

import os
from collections.abc import Sequence

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from toolwharf.runs.run import Run


class Traces:
    def __init__(self) -> None:
        name = os.environ.get("OTEL_SERVICE_NAME") or "toolwharf"
        self._provider = TracerProvider(resource=Resource.create({"service.name": name}))
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("toolwharf")

    def export(self, run: Run) -> None:
        root = self._span(
            f"{run.kind} {run.name}",
            propagate.extract(run.context.headers),
            (run.started_at, run.seconds or 0),
            {"toolwharf.run_id": run.id, "toolwharf.key_id": run.context.caller.id},
            failure=run.status if run.status == "failed" else None,
        )
        for step in run.steps:
            attributes: dict[str, str | int] = {
                "gen_ai.usage.input_tokens": step.prompt_tokens,
                "gen_ai.usage.output_tokens": step.completion_tokens,
            }
            self._span(f"chat {step.profile}", root, (step.started_at, step.seconds), attributes)
        parents: dict[str | None, Context] = {}
        for made in sorted(run.calls, key=lambda made: made.call.started_at):
            parents[made.call.id] = self._span(
                f"execute_tool {made.call.tool}",
                parents.get(made.call.parent_id, root),
                (made.call.started_at, made.seconds),
                {"gen_ai.tool.name": made.call.tool},
                failure=made.outcome.error.type if made.outcome.error else None,
            )

    def close(self) -> None:
        self._provider.shutdown()

    def _span(
        self,
        name: str,
        parent: Context,
        timing: Sequence[float],
        attributes: dict[str, str | int],
        *,
        failure: str | None = None,
    ) -> Context:
        started_at, seconds = timing
        span = self._tracer.start_span(
            name[:128], parent, attributes=attributes, start_time=int(started_at * 1e9)
        )
        if failure:
            span.set_status(trace.StatusCode.ERROR, failure)
        span.end(int((started_at + seconds) * 1e9))
        return trace.set_span_in_context(span)
