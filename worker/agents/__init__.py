"""What agents and other programs see of the catalog: exported schemas, and MCP."""
