"""Sets everything up and runs `gateway demo`, with the same arguments."""

import os
import sys

from environment import prepare, run

VENDORS = ("OPENAI", "ANTHROPIC", "GEMINI", "GROQ", "MISTRAL", "DEEPSEEK")
SETTINGS = ("GATEWAY_MODEL", "GATEWAY_MODEL_URL", *(f"{vendor}_API_KEY" for vendor in VENDORS))

arguments = sys.argv[1:]
choices = [os.environ.get(name, "") for name in SETTINGS]
has_model = any(choices) or any(word.startswith(("-m", "--model")) for word in arguments)
names_local = any(word.removeprefix("--model=").startswith("local") for word in (*arguments, choices[0]))
prepare(extra="local" if names_local or not has_model else "")
run("-m", "gateway", "demo", *arguments)
