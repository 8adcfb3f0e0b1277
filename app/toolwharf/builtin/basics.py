"""The built-in tools that need nothing but their arguments."""

from toolwharf.builtin import calculator, clock
from toolwharf.core.tool import Tool
from toolwharf.sources.functions import function_tool


def basic_tools() -> list[Tool]:
    functions = (
        calculator.calculate,
        clock.get_current_time,
        clock.get_current_date,
        clock.add_days_to_date,
        clock.calculate_date_difference,
    )
    return [function_tool(function) for function in functions]
