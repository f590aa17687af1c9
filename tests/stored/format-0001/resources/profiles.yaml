tuned:
  provider: vllm
  model: tuned
  base_url: http://127.0.0.1:27461
  max_attempts: 2
base-profile:
  provider: vllm
  model: base
  base_url: http://127.0.0.1:27461
  price_input: 1.0
  price_output: 2.0
chat:
  provider: openai
  model: gpt-fake
  base_url: http://127.0.0.1:27461
  price_input: 1.0
  price_output: 2.0
  max_attempts: 2
other:
  provider: openai
  model: gpt-other
  base_url: http://127.0.0.1:27461
  price_input: 1.0
  price_output: 2.0
typed:
  provider: systemone
  model: fake-judge
  base_url: http://127.0.0.1:27461
  price_input: 1.0
  price_output: 2.0
  max_attempts: 2
good:
  provider: openai
  model: gpt-good
  base_url: http://127.0.0.1:27461
  price_input: 1.0
  price_output: 2.0
