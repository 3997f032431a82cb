"""Run by the Python that has Presidio: texts in, and what it finds in each out, both as JSON."""

import json
import sys
import time

import tldextract
from presidio_analyzer import AnalyzerEngine

# Its e-mail recognizer would fetch the list of public suffixes. The library's own copy will do.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)

asked = json.load(sys.stdin)
engine = AnalyzerEngine()
entities = sorted(set(asked["entities"]) & set(engine.get_supported_entities("en")))
began = time.process_time()
found = [engine.analyze(text, "en", entities) for text in asked["texts"]]
spans = [[(one.start, one.end, one.entity_type) for one in each] for each in found]
json.dump({"spans": spans, "seconds": time.process_time() - began}, sys.stdout)
