"""The gateway's routes for the models."""

from perdure._api import Api
from perdure_contracts.models_api import Models, Name, Names, Text


async def models(api: Api) -> Models:
    return Models.model_validate(await api.get("/v1/models"))


async def names_in(api: Api, text: str) -> list[Name]:
    body = Text(text=text).model_dump_json().encode()
    response = await api.connection.request("POST", "/v1/models/names", body=body)
    return Names.model_validate_json(response.content).names
