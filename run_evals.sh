#!/bin/sh
# Runs `gb knowledge` in the current folder. It also takes Gligabao's spelling of the options, with one dash.
for word do
  shift
  case $word in
    -list-evals | --list-evals) word=--list ;;
    -[a-z][a-z]*) word=-$word ;;
  esac
  set -- "$@" "$word"
done
own="$(dirname "$0")/.venv/bin/gb"
[ -x "$own" ] && exec "$own" knowledge "$@"
exec gb knowledge "$@"
