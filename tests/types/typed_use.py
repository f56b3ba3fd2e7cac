"""What type checkers must infer and refuse. It is checked by test_typing.py, and never run."""

from dataclasses import dataclass
from typing import Any, assert_type

from toolring import Agent, Context, Handle, Result, tool

MODEL = "anthropic:claude-sonnet-5-6"


@dataclass
class User:
    name: str


@dataclass
class Ticket:
    urgent: bool


def greet(ctx: Context[User]) -> str:
    assert_type(ctx.context, User)
    return ctx.context.name


@tool(approval=True)
def refund(ctx: Context[User], cents: int) -> str:
    return ctx.context.email  # error


def add(a: int, b: int) -> int:
    return a + b


def bare(agent: Agent, ctx: Context, result: Result) -> None:
    assert_type(ctx.context, Any)
    assert_type(result.output, Any)
    agent.run("Hi.", context=7)


plain = Agent(MODEL, tools=[add], temperature=0)
assert_type(plain.run("Hi.", context=7).output, str)

triage = Agent(MODEL, system=greet, tools=[refund, add], output=Ticket)
assert_type(triage, Agent[User, Ticket])
assert_type(triage.run("Hi.", context=User("Ada")).output, Ticket)
assert_type(triage.start("Hi.", context=User("Ada")), Handle[Ticket])
assert_type(Agent(MODEL, output=list[int]).run("Hi.").output, list[int])
triage.run("Hi.", context="Ada")  # error
triage.start("Hi.", context=7)  # error
print(triage.run("Hi.", context=User("Ada")).output.title)  # error

declared: Agent[User, str] = Agent(MODEL, system=lambda ctx: ctx.context.name)
declared.run("Hi.", context=Ticket(True))  # error
Agent[User, Ticket](MODEL, output=Ticket).run("Hi.", context=7)  # error
