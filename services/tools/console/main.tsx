import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/views.css";
import "./styles/detail.css";
import "./styles/timeline.css";
import "./styles/phone.css";
import { render } from "preact";
import { Console } from "./app.tsx";
import { DataSourceContext, fileSource } from "./data-source.ts";
import { LiveConsole } from "./live-console.tsx";
import { restoreTheme } from "./session.ts";

const postMortem = document.getElementById("post-mortem")?.textContent;

restoreTheme();
render(
  postMortem ? (
    <DataSourceContext.Provider value={fileSource(JSON.parse(postMortem))}>
      <Console />
    </DataSourceContext.Provider>
  ) : (
    <LiveConsole />
  ),
  document.body.appendChild(document.createElement("div")),
);
