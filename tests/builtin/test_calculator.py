import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwharf.builtin.arithmetic import FUNCTIONS
from toolwharf.builtin.calculator import calculate
from toolwharf.core.errors import ToolError
from toolwharf.sources.functions import function_tool

ANSWERS = {
    "123456789 * 987654321": 121932631112635269,
    "10^30 / 10 + 1": 10**29 + 1,
    "sqrt(10^60)": 10**30,
    "0.1 + 0.2": 0.3,
    "1/3 * 3": 1,
    "7 // 2": 3,
    "100 * sqrt(2)": 141.42135623731,
    "sqrt(2)^2": 2,
    "2 * 3^2 + 1": 19,
    "2^3^2": 512,
    "-2^2": -4,
    "2**-1": 0.5,
    "(-8)^(1/3)": -2,
    "(-1)^(10^400 + 1)": -1,
    "round(1.0001^100000)": 22015,
    "3 × 4 ÷ 2 − 1": 5,
    "3x4 x 2": 24,
    "2(3 + 4)": 14,
    "(1 + 2)(3 + 4)": 21,
    "[1 + 2] * {3 + 4}": 21,
    "2π / tau": 1,
    "√16 + 2√9": 10,
    "2³ + 10⁻¹": 8.1,
    "1½ * 2": 3,
    "１２＋３": 15,
    "2^3!": 64,
    "3! != 6": False,
    "15% of 80": 12,
    "80 * 15%": 12,
    "80 + 10%": 88,
    "80 - 10% - 2": 70,
    "10% + 5% + 5%": 0.2,
    "1000 * (1 + 5%)^2": 1102.5,
    "10 % 3": 1,
    "10%3": 1,
    "10 % -3": -2,
    "10 mod 4 + mod(7, 4)": 5,
    "$1,234.50 * 2": 2469,
    "1 000\u202f000 + 1'000 + 1_000": 1002000,
    "sqrt(1,000,000)": 1000,
    "gcd(12,180)": 12,
    "007 + .5 + 1.": 8.5,
    "1.5E3": 1500,
    "0xff + 0b11": 258,
    "\ufeff 2 +\r\n2 = ?": 4,
    "What is 6 times 7?": 42,
    "10 divided by 4 plus 3 squared": 11.5,
    "math.floor(Math.PI)": 3,
    "sin(30°) + cos(60 degrees)": 1,
    "sin(pi)": 0,
    "sin(1e-20)": 1e-20,
    "2 degrees(pi)": 360,
    "log(e) + log(8, 2) + log10(1000)": 7,
    "floor(log10(1000)) + ceil(log(125, 5)) + int(1000^(1/3))": 16,
    "log10(10^1000)": 1000,
    "round(2.5) + round(2.675, 2)": 5.68,
    "round(-1250, -2)": -1300,
    "sum([1, 2, 3]) + max((4, 5)) + mean(1, 2)": 12.5,
    "comb(52, 5)": 2598960,
    "comb(10^9, 2)": math.comb(10**9, 2),
    "factorial(1400)": math.factorial(1400),
    "pow(2, 10^20, 7)": 2,
    "9.11 < 9.9": True,
    "sqrt(2)^2 == 2": True,
    "+".join(["12"] * 1000): 12000,
}
REFUSALS = {
    "9**9**9": "out of range",
    "9^9^9^9": "out of range",
    "factorial(10**9)": "out of range",
    "2000!": "out of range",
    "comb(10^9, 10^8)": "out of range",
    "perm(10^3000, 3000)": "out of range",
    "1e999999999": "out of range",
    "1e-400": "out of range",
    "round(1, 10^9)": "out of range",
    "pow(3, 10^3000, 10^3000 + 1)": "out of range",
    "10^3000 * 10^3000": "out of range",
    "exp(1000)": "out of range",
    "1/0": "divides by zero",
    "sqrt(-1)": "no real value",
    "(-4)^0.5": "no real value",
    "tan(90°)": "no real value",
    "2.5!": "no real value",
    "5!!": "ambiguous",
    "open('x')": "not arithmetic",
    "(1).real": "not arithmetic",
    "2x + 3 = 7": "not arithmetic",
    "5 km": "no variables or units",
    "sqr(4)": "such as sqrt",
    "sqrt": "needs brackets",
    "atan2(1)": "cannot take 1",
    "1,5 + 2": "with a point",
    "0,125 * 8": "with a point",
    "sum(1,200, 3,400)": "one number or several",
    "5 1/2": "operator is missing",
    "1.234.567": "operator is missing",
    "[1, 2] * 3": "one number",
    "": "not a whole expression",
    "(1 + 2": "not a whole expression",
    "(" * 3000: "not a whole expression",
    "-" * 2000 + "1": "too deeply|not a whole expression",
    "1" * 5000: "at most 4000",
}


@pytest.mark.parametrize("expression", ANSWERS, ids=lambda text: text[:30])
def test_answers(expression):
    answer, wanted = calculate(expression), ANSWERS[expression]
    assert (answer, type(answer)) == (wanted, type(wanted))


@pytest.mark.parametrize("expression", REFUSALS, ids=lambda text: text[:30])
def test_refusals_say_why(expression):
    with pytest.raises(ToolError, match=REFUSALS[expression]):
        calculate(expression)


@settings(derandomize=True, deadline=None)
@given(st.integers(), st.integers(), st.integers(min_value=1), st.integers(0, 9))
def test_whole_numbers_are_exact(a, b, c, d):
    wanted = a - b * Fraction(c) ** d + Fraction(a, c)
    assert calculate(f"{a:,} - {b} * {c}^{d} + {a}/{c}") in (wanted, float(wanted))


PIECES = [*"0129.,e()[]+-*/^%!√°<x ", "9^999", "1e308", "pi", *(f"{name}(" for name in FUNCTIONS)]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text())
def test_anything_gives_a_finite_number_or_a_refusal(text):
    with suppress(ToolError):
        answer = calculate(text + ")" * (text.count("(") - text.count(")")))
        assert isinstance(answer, int) or math.isfinite(answer)


async def test_works_as_a_tool(bench):
    await bench.add_tools(function_tool(calculate))
    assert (await bench.call("calculate", {"expression": "2^200"})).result == 2**200
