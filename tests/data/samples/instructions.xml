<workflow>
<critical>Speak {communication_language}.</critical>
<!-- a note -->
<step n="1" goal="Measure & record">
  <invoke-protocol name="discover_inputs" />
  <ask>How wide is the fruit? Reply as <number> mm.</ask>
  <check if="width < 10"><goto step="1">Measure again</goto></check>
  <check if="it is ripe"><action>GOTO step 3</action></check>
</step>
<step n="2" goal="Thin" optional="true" if="{{crowded}}">
  <anchor id="thin" />
  <action if="none">HALT</action>
  <template-output file="{default_output_file}">thinning</template-output>
</step>
<step n="3" goal="Close"><action>Save to {default_output_file}.</action><goto anchor="thin" /><output>Done</output></step>
</workflow>
