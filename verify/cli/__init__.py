"""The topic-verify command."""

from verify.cli.commands import app, main

__all__ = ["app", "main"]
