"""Runs code, and hands the code's tool calls back to the dispatcher."""
