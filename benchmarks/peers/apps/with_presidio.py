"""For each line of texts, as JSON, prints the CPU time that Presidio's patterns take on them."""

import json
import sys
import time

import tldextract
from presidio_analyzer import PatternRecognizer, RecognizerRegistry

# Its e-mail recognizer would fetch the list of public suffixes. The library's own copy will do.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)

_ENTITIES = {"EMAIL_ADDRESS", "CREDIT_CARD", "IBAN_CODE", "US_SSN"}

registry = RecognizerRegistry()
registry.load_predefined_recognizers(["en"])
recognizers = [
    each
    for each in registry.recognizers
    if isinstance(each, PatternRecognizer) and _ENTITIES & set(each.supported_entities)
]
assert len(recognizers) == len(_ENTITIES)

for line in sys.stdin:
    texts, began = json.loads(line), time.process_time()
    for text in texts:
        for recognizer in recognizers:
            recognizer.analyze(text, recognizer.supported_entities, None)
    print(time.process_time() - began, flush=True)
