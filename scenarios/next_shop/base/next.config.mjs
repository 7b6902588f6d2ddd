// Next writes source maps for the server by itself, but for the page only when asked.
export default { productionBrowserSourceMaps: true, experimental: { cpus: 1 } };
