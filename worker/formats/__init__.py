"""Reading and writing what people and programs hand over: JSON, YAML, CSV, templates, secrets."""
