apiVersion: v2
name: intent-worker
description: Runs LLM tasks from Kafka under budgets, and checks every answer.
type: application
version: 0.2.0
appVersion: "0.2.0"
keywords: [kafka, llm]
