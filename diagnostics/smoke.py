"""Put one streamed question through a running service, and check that a tool answered it.

python diagnostics/smoke.py [--url URL] [QUESTION EXPECTED]

It finds the service and the key as the command line does, and stores no conversation.
"""

import argparse
import sys
import time

from toolwharf.cli.client import Client
from toolwharf.cli.logins import key_for, service_url
from toolwharf.cli.output import Failure


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url")
    parser.add_argument("question", nargs="?", default="Calculate 4871 * 3929 with your tool.")
    parser.add_argument("expected", nargs="?", default="19138159")
    options = parser.parse_args()
    url = service_url(options.url)
    body = {
        "messages": [{"role": "user", "content": options.question}],
        "stream": True,
        "store": False,
    }
    started, answer, calls = time.perf_counter(), "", []
    for chunk in Client(url, key_for(url)).stream("/v1/chat/completions", body):
        answer += chunk["choices"][0]["delta"].get("content") or ""
        calls = chunk.get("toolwharf", {}).get("calls", calls)
        if event := chunk.get("event"):
            print(f"{time.perf_counter() - started:7.2f} s  {event['data']['description']}")
    print(f"{time.perf_counter() - started:7.2f} s  {answer}")
    if not any(call["ok"] for call in calls):
        return "No tool call worked. Run `toolwharf doctor`."
    if options.expected not in answer.replace(",", ""):
        return f"The answer lacks {options.expected}."
    return None


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(str(failure))
