import sys

from jumar._tools.cli import main

sys.exit(main())
