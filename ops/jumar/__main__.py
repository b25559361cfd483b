import sys

from jumar._cli import main

sys.exit(main())
