import "uplot/dist/uPlot.min.css";
import "../../console/styles/base.css";
import "./page.css";
import { render } from "preact";
import { ReportPage } from "./report-page.tsx";

const report = JSON.parse(document.getElementById("report")?.textContent ?? "");

render(<ReportPage report={report} />, document.body.appendChild(document.createElement("main")));
