"""Usage: export SPEC BASE_URL."""

import asyncio
import sys

from google.adk.tools.openapi_tool import OpenAPIToolset  # type: ignore

from benchmarks.contenders.common import load_spec, print_manifest

if __name__ == "__main__":
    toolset = OpenAPIToolset(spec_dict=load_spec(sys.argv[2]) | {"servers": [{"url": sys.argv[3]}]})
    declarations = (tool._get_declaration() for tool in asyncio.run(toolset.get_tools()))
    print_manifest(
        (d.name, d.description, d.parameters_json_schema or d.parameters.model_dump(exclude_none=True))
        for d in declarations
    )
