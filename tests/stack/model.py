"""A model for the stack: the user names a call as JSON, and the reply is that call's result."""

import json

from tests.support.scripted import ScriptedModel


def obey(request):
    last = request["messages"][-1]
    return last["content"] if last["role"] == "tool" else [json.loads(last["content"])]


model = ScriptedModel()
model.play(obey)
app = model.app
