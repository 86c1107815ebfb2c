"""A loopback stand-in for GBIF's species match, written from its recorded responses."""

import asyncio

from aiohttp import web

CATALOGUE_OF_LIFE = "7ddf754f-d193-4cc9-b351-99906754a03b"
SYNONYMS = {
    "Inachis io": "Aglais io",
    "Papilio io": "Aglais io",
    "Nymphalis urticae": "Aglais urticae",
    "Inachis": "Aglais",
    "Arctiidae": "Erebidae",
}


def match(name, rank, accepted=None, match_type="EXACT", status=None, accepted_rank=None):
    """The response for a name that is accepted, or else is a synonym of another."""
    status = status or ("SYNONYM" if accepted else "ACCEPTED")
    usage = {"name": f"{name} L.", "canonicalName": name, "rank": rank, "status": status}
    at_its_rank = " ".join((accepted or name).split()[:2])
    response = {
        "usage": usage,
        "classification": [{"name": at_its_rank, "rank": rank}],
        "diagnostics": {"matchType": match_type, "confidence": 99},
        "synonym": bool(accepted),
    }
    if accepted:
        response["acceptedUsage"] = {"canonicalName": accepted, "rank": accepted_rank or rank}
    return response


class NameServer:
    """Set `responses` for single names, or `fault` to "hang" or a response for all."""

    def __init__(self):
        self.url = None
        self.synonyms = dict(SYNONYMS)
        self.responses = {}
        self.fault = None
        self.queries = []

    @property
    def names(self):
        return sorted(query["scientificName"] for query in self.queries)

    def routes(self):
        return [web.get("/v2/species/match", self._match)]

    async def _match(self, request):
        self.queries.append(query := dict(request.query))
        fault = self.fault() if callable(self.fault) else self.fault
        if fault == "hang":
            await asyncio.sleep(60)
        if fault:
            return web.Response(**fault)
        if (
            query["checklistKey"] != CATALOGUE_OF_LIFE
            or "harness" not in request.headers["user-agent"]
        ):
            raise web.HTTPBadRequest
        name, rank = query["scientificName"], query["taxonRank"]
        return web.json_response(
            self.responses.get(name) or match(name, rank, self.synonyms.get(name))
        )
