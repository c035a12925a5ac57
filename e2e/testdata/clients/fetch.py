"""usage: postern exec -- python3 fetch.py URL REFUSED_URL"""

import json
import ssl
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

url, refused = sys.argv[1:]
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13 on

assert json.load(urlopen(url, context=context)) == "hello"
try:
    urlopen(refused, context=context)
    sys.exit("not refused")
except HTTPError as refusal:
    assert json.load(refusal)["error"]["code"] == "url_not_allowed"
