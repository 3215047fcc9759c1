// Usage: PACKAGE_FOLDER export SPEC BASE_URL, or PACKAGE_FOLDER call SPEC BASE_URL JOB.
import { pathToFileURL } from "node:url";

const [folder, mode, spec, baseUrl, jobText] = process.argv.slice(2);
const { ApiClient, ToolsManager } = await import(pathToFileURL(`${folder}/dist/bundle.js`));

const manager = new ToolsManager({
  openApiSpec: spec,
  specInputMethod: "file",
  disableAbbreviation: mode === "call", // so that the job's tool name is found
  verbose: false,
});
await manager.initialize();

if (mode === "export") {
  const tools = manager.getAllTools();
  const manifest = tools.map(({ name, description, inputSchema }) => ({ name, description, parameters: inputSchema }));
  process.stdout.write(JSON.stringify(manifest));
} else {
  const job = JSON.parse(jobText);
  const client = new ApiClient(baseUrl, {}, manager.getSpecLoader());
  client.setTools(new Map(manager.getToolsWithIds()));
  client.setOpenApiSpec(manager.getOpenApiSpec());
  const call = async () => JSON.stringify(await client.executeApiCall(manager.findTool(job.tool).toolId, job.arguments));

  for (let n = 0; n < job.warm_up; n++) await call();
  const start = process.cpuUsage();
  let text;
  for (let n = 0; n < job.count; n++) text = await call();
  const { user, system } = process.cpuUsage(start);
  console.log(JSON.stringify({ cpu: (user + system) / 1e6 / job.count, text }));
}
