# A profile names a model and how to call it. These add to the built-in ones, or replace one of the same name.
# `gb profiles` lists them all, and `gb profiles --check NAME` tries one. Keys stay in the environment.
# Remove the `# ` from an example to use it.

# my-vllm:
#   provider: vllm                       # systemone | openai | anthropic | vllm | local
#   model: Qwen/Qwen2.5-7B-Instruct
#   base_url: http://127.0.0.1:8000/v1

# my-gateway:
#   provider: openai                     # any server with OpenAI's chat completions
#   model: my-model
#   base_url: http://127.0.0.1:4000/v1
#   api_key_env: GATEWAY_API_KEY         # the variable's name; this server is sent no other key
#   price_input: 0.5                     # dollars per million tokens, so that the spending cap can hold
#   price_output: 1.5

# my-local:
#   provider: local                      # in this process, from Hugging Face or a folder
#   model: HuggingFaceTB/SmolLM2-135M-Instruct
