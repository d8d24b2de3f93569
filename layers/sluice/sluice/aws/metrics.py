from aws_lambda_powertools.metrics import single_metric


def measure(stack: str, name: str, unit: str, value: float) -> None:
    # The metric is not buffered, because a run can last 15 minutes or be killed.
    with single_metric(name, unit, value, namespace="Sluice") as metric:  # type: ignore[arg-type]
        metric.add_dimension("Stack", stack)
