version: v2
modules:
  - path: .
    excludes:
      - python
lint:
  use:
    - STANDARD
    - COMMENTS
  # The Google AIPs overrule these: methods return the resource itself (131),
  # and the values of a nested enum carry no prefix (126).
  except:
    - ENUM_VALUE_PREFIX
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
  # The release had no `go_package`, and this rule refuses a first one too. The Go example imports
  # the package by that path, so `tests/run languages` fails if it changes.
  except:
    - FILE_SAME_GO_PACKAGE
