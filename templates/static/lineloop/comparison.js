import { fitGraph } from "./graph.js";

fitGraph();
