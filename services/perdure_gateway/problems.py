"""Every error leaves as an RFC 9457 problem document."""

from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from perdure_bus.rpc import as_problem
from perdure_contracts import limits
from perdure_contracts.http import KEY_HEADER, PROBLEM_MEDIA_TYPE, ProblemDocument, encode_key
from perdure_contracts.payloads import Result
from perdure_contracts.problems import STATUS_AND_TITLE, Code, Refusal

_HEADERS = {
    Code.UNAUTHENTICATED: {"WWW-Authenticate": "Bearer"},
    Code.OVERLOADED: {"Retry-After": "1"},
    Code.UNAVAILABLE: {"Retry-After": "1"},
}


def response_for(request: Request, error: Exception) -> Response:
    return respond(request, document_for(error))


def document_for(error: Exception) -> ProblemDocument:
    problem = as_problem(error)
    return _document(problem.code, problem.detail)


def failed_invocation(result: Result) -> ProblemDocument:
    error = result.error
    detail = f"{error.type}: {error.message}" if error else f"Its outcome is {result.outcome}."
    document = _document(Code.INVOCATION_FAILED, detail)
    document.outcome, document.error = result.outcome, error
    return document


def invalid(error: ValidationError | RequestValidationError) -> Refusal:
    faults = (
        f"{'.'.join(map(str, fault['loc'])) or 'The body'}: {fault['msg']}."
        for fault in error.errors()[: limits.REPORTED_FAULTS]
    )
    return Refusal(Code.INVALID, " ".join(faults))


async def on_invalid_parameters(request: Request, error: RequestValidationError) -> Response:
    return response_for(request, invalid(error))


async def on_no_route(request: Request, error: HTTPException) -> Response:
    detail = (
        f"No route takes {request.method} at this path. /openapi.json lists those there are. "
        'A "/" in a name is written %2F.'
    )
    if error.status_code == HTTPStatus.NOT_FOUND:
        return respond(request, _document(Code.NOT_FOUND, detail))
    # RFC 9457's form for a problem that the status alone describes.
    status = HTTPStatus(error.status_code)
    document = ProblemDocument(
        type="about:blank", title=status.phrase, status=status, code=Code.MALFORMED, detail=detail
    )
    response = respond(request, document)
    response.headers.update(error.headers or {})
    return response


def _document(code: Code, detail: str) -> ProblemDocument:
    status, title = STATUS_AND_TITLE[code]
    return ProblemDocument(
        type=f"urn:perdure:problem:{code}", title=title, status=status, code=code, detail=detail
    )


def respond(request: Request, document: ProblemDocument) -> Response:
    body = document.model_dump_json(exclude_none=True)
    response = Response(body, document.status, _HEADERS.get(document.code), PROBLEM_MEDIA_TYPE)
    # After a 503 the invocation may be in the log, and only its key can find it again.
    if key := getattr(request.state, "key", None):
        response.headers[KEY_HEADER] = encode_key(key)
    return response
