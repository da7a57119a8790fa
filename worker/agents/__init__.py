"""What agents and other programs see of the catalog: exported schemas, MCP and HTTP."""
