"""`python -m gb_orchestration` is `gb`."""

from gb_orchestration.cli.main import main

main()
