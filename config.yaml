# The demo shop. Start it with `gateway demo --serve 8000`, then try `gateway tools` or `gateway chat`.
# Paths are relative to this file. ${NAME} reads the environment, and ${NAME:-text} has a default.
# Only apis.NAME.spec is required. docs/configuration.md has every key.
apis:
  shop:
    spec: specs/shop.yaml
    base_url: "${SHOP_URL:-http://127.0.0.1:8000}"
    auth: {api_key: "${SHOP_KEY:-demo-shop-key}"}
    mask: [card_number]                  # response fields that neither the model nor the log sees
    # headers: {X-Tenant: acme}          # sent with every call
    # include: ["tag:orders"]            # a name glob, tag:NAME or METHOD /path-glob
    # exclude: ["delete*"]
    # approve: [createOrder]             # these writes run without asking
    # bind: {customer_id: "${CUSTOMER}"} # set by you, and invisible to the model

# python_tools: [examples/shop_tools.py]

model:
  system_prompt: You are the shop's assistant.
  # name: ollama:qwen3                   # or openai, anthropic, gemini, groq, mistral, deepseek, local
  # temperature: 0.2

limits: {history: 50, steps: 20, timeout: 30, result_bytes: 16000}
