import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/views.css";
import "./styles/detail.css";
import "./styles/timeline.css";
import "./styles/phone.css";
import { render } from "preact";
import { Console } from "./app.tsx";
import { LiveConsole } from "./live-console.tsx";
import { restoreTheme } from "./session.ts";
import { fileSource, SourceContext } from "./source.ts";

const postMortem = document.getElementById("post-mortem")?.textContent;

restoreTheme();
render(
  postMortem ? (
    <SourceContext.Provider value={fileSource(JSON.parse(postMortem))}>
      <Console />
    </SourceContext.Provider>
  ) : (
    <LiveConsole />
  ),
  document.body.appendChild(document.createElement("div")),
);
