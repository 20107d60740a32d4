"""The MCP tools. Each checks the scope, then calls a source."""
