"""What the configuration adds to a runtime: plugins and data sources."""
