"""The tools and the agent for other programs: MCP, and chat over HTTP."""
