import threading

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from support.model_server import Answer, ModelServer

from bmad_graph._models.build import build_chat_model
from bmad_graph._models.call import call_model
from bmad_graph._models.choice import DEFAULT_MODEL

LOOK_UP = {
    "type": "function",
    "function": {
        "name": "look_up",
        "description": "Finds a table.",
        "parameters": {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
    },
}


class Caller:
    """Calls one model through the door, and keeps what the door reports."""

    def __init__(self, chat, name):
        self.chat, self.name = chat, name
        self.usage, self.retries = [], []
        self.cancelled = threading.Event()

    def __call__(self, *later_messages, tools=(LOOK_UP,)):
        opening = [
            SystemMessage("You plan."),
            HumanMessage("The brief."),
            HumanMessage("Step: step-02-scope\nDocument: prd.md\nNext: end"),
        ]
        return call_model(
            self.chat,
            [*opening, *later_messages],
            tools,
            name=self.name,
            cancelled=self.cancelled,
            on_usage=self.usage.append,
            on_retry=self.on_retry,
        )

    def on_retry(self, reason, seconds):
        self.retries.append((reason, seconds))


@pytest.fixture
def server(monkeypatch):
    with ModelServer(lambda _: Answer("Hello.")) as server:
        for name, value in {**server.env, **server.openai_env, "GOOGLE_VERTEX_BASE_URL": server.url}.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def connect(server):
    return lambda name, timeout=30: Caller(build_chat_model(name, timeout), name)


@pytest.fixture
def passed_in():
    return lambda chat: Caller(chat, "my-model")


@pytest.fixture(params=[DEFAULT_MODEL, "openai:local-model"], ids=["gemini", "openai"])
def ask(request, connect):
    return connect(request.param)


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("bmad_graph._models.call.MAX_WAIT_SECONDS", 0.0)
