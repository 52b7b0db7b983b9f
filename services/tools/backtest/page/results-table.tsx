import { useState } from "preact/hooks";
import { columnsFor } from "../columns.ts";
import type { Choice } from "./choice.ts";

/** A column's title sorts by it, and the first one brings back the order of the file. */
export function ResultsTable({ results, labels, chosen, onChoose }: Choice) {
  const [sortedBy, sortBy] = useState<string>();
  const columns = columnsFor(results);
  const sortKeyOf = columns.find(({ title }) => title === sortedBy)?.valueOf ?? (() => 0);
  const rows = [...results.entries()].sort(([, a], [, b]) => sortKeyOf(a) - sortKeyOf(b));
  return (
    <table>
      <thead>
        <tr>
          <th>
            <button type="button" onClick={() => sortBy(undefined)}>
              Candidate
            </button>
          </th>
          {columns.map(({ title }) => (
            <th key={title} class="number" aria-sort={title === sortedBy ? "ascending" : undefined}>
              <button type="button" onClick={() => sortBy(title)}>
                {title}
              </button>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([index, result]) => (
          <tr key={index} aria-current={index === chosen}>
            <td>
              <button type="button" onClick={() => onChoose(index)}>
                {labels[index]}
              </button>
            </td>
            {columns.map(({ title, textOf }) => (
              <td key={title} class="number">
                {textOf(result)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
