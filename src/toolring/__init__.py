"""The tool-calling loop: a model asks for a function, we run it, send the result back, and ask again."""

from ._lint import lint
from .agent import Agent
from .billing.budget import SharedBudget
from .entries.pending import Decision, PendingCall
from .errors import (
    ConfigError,
    Deferred,
    DuplicatePrompt,
    LoginRequired,
    ProviderError,
    SessionBusy,
    SessionError,
    ToolError,
    ToolringError,
)
from .handle import Handle
from .mapping import MapProgress
from .mcp import MCPServer
from .messages import Call, Document, Image, Price, ToolResult, Usage
from .providers.model import Model
from .result import Result
from .session import Session
from .tools.context import Context
from .tools.tool import Tool, tool
from .transcripts.check import Finding, check, repair

__all__ = [
    "Agent",
    "Call",
    "ConfigError",
    "Context",
    "Decision",
    "Deferred",
    "Document",
    "DuplicatePrompt",
    "Finding",
    "Handle",
    "Image",
    "LoginRequired",
    "MCPServer",
    "MapProgress",
    "Model",
    "PendingCall",
    "Price",
    "ProviderError",
    "Result",
    "Session",
    "SessionBusy",
    "SessionError",
    "SharedBudget",
    "Tool",
    "ToolError",
    "ToolResult",
    "ToolringError",
    "Usage",
    "check",
    "lint",
    "repair",
    "tool",
]
