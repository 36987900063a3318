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
