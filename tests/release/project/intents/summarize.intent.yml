name: Summarize
instruction: Summarize this.
