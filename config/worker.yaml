# The manual's docs/configuration.md has every key. Relative paths start at this file's folder.
catalog:
  path: ../intents

providers:
  # A small model inside the worker's process: no key and no server, and about 700 MB to download.
  # It is good for trying things. For real work, name your vendor in its place, such as
  #   default: {vendor: openai, model: the-model-to-use}
  default:
    kind: local
    model: HuggingFaceTB/SmolLM2-360M-Instruct
    params: {temperature: 0}
    max_concurrency: 1

kafka:
  bootstrap_servers: 127.0.0.1:9092
  group_id: intent-worker

routes:
  default:
    requests: intents.requests
    results: intents.results
    failures: intents.failures
