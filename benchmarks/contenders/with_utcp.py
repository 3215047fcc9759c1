"""Usage: export SPEC BASE_URL."""

import sys

from utcp_http.openapi_converter import OpenApiConverter  # type: ignore[import-not-found]

from benchmarks.contenders.common import load_spec, print_manifest

if __name__ == "__main__":
    manual = OpenApiConverter(load_spec(sys.argv[2]), base_url=sys.argv[3]).convert()
    print_manifest(
        (tool.name, tool.description, tool.inputs.model_dump(by_alias=True, exclude_none=True))
        for tool in manual.tools
    )
