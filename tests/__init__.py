"""The tests are a package, so that tests/torch and its like cannot hide the real packages."""
