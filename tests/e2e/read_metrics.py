"""Reads OpenMetrics text with Prometheus's own strict parser, and prints its samples as JSON."""

import json
import sys

from prometheus_client.openmetrics.parser import text_string_to_metric_families


def main() -> None:
    """Keys each value by its sample's name and its labels' values, in the order of their names."""
    samples = {
        " ".join(
            [sample.name, *(value for _, value in sorted(sample.labels.items()))]
        ): sample.value
        for family in text_string_to_metric_families(sys.stdin.read())
        for sample in family.samples
    }
    json.dump(samples, sys.stdout)


if __name__ == "__main__":
    main()
