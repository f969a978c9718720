"""Walks a plan, commits its steps, and recovers lost runs. docs/architecture.md explains how the parts fit."""
