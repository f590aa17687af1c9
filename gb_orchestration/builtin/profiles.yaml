jev:
  provider: systemone
  model: jev-1.13.0
kev-4b:
  provider: systemone
  model: kev-latest
  base_url: http://127.0.0.1:8009
claude:
  provider: anthropic
  model: claude-haiku-5-5
gpt:
  provider: openai
  model: gpt-6-luna
local:
  provider: local
  model: MoritzLaurer/deberta-v3-base-zeroshot-v2.0
local-bart:
  provider: local
  model: facebook/bart-large-mnli
